"""Cases that nobody wrote: from a test suite's calls, from a model's parts, and from signatures."""
