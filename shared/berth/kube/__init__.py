"""The API server: a small interface, and its implementation on kubernetes_asyncio."""
