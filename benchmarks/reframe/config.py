"""Configures ReFrame for speed: local jobs, and no debug log, which would cost more CPU than Lmod does."""

partition = {
    "name": "local",
    "scheduler": "local",
    "launcher": "local",
    "environs": ["builtin"],
    "max_jobs": 8,
}
site_configuration = {
    "systems": [{"name": "node", "hostnames": [".*"], "modules_system": "lmod", "partitions": [partition]}],
    "logging": [{"level": "info", "handlers": [{"type": "file", "name": "rfm.log", "level": "error"}]}],
}
