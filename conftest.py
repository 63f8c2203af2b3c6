pytest_plugins = ["modproof.engine.plugin"]
