"""Small tools that know nothing of modules or GPUs."""
