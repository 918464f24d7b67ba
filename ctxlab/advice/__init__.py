"""What to change: replays, the levers that each agent has, the plan, and whether it worked."""
