"""Model calls: client setup, concurrency limits, retries, prompt fitting and metering."""
