"""Tables in, frames out: usage, growth, signal, savings, losses, replay and findings."""
