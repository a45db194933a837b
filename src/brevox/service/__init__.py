"""The HTTP service and its page.

One process speaks HTTP and keeps the limits, the attempts and the metrics. Worker processes
decode and score. Nothing is imported here, because workers must start without FastAPI.
"""
