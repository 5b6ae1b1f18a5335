import os

# tinygrad only renders here, so it must not look for a device.
os.environ["DEV"] = "NULL"
