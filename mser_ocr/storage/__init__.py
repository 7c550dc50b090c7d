"""One interface to local files, S3, OSS and HTTP image hosts."""
