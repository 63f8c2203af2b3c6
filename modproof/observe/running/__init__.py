"""For --deep: finds the commands that can safely try a module's software, runs them and reads the results."""
