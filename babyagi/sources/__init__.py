"""Web search, and the fetching and storage of pages and files as documents."""
