"""The task loop's four chains. Each is a LangChain runnable that can also be invoked standalone."""
