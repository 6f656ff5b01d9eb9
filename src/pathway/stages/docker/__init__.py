"""Building an image: the call, the context, the Dockerfile, and what stays behind in the result."""
