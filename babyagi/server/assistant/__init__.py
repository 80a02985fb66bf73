"""Assistant conversations, whose commands execute on the server or on the client."""
