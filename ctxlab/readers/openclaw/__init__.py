"""OpenClaw, and pi, on which it is built."""
