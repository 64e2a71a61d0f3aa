"""Finds OpenCL devices, and runs each in a child process, because drivers abort and hang."""
