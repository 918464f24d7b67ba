"""ATIF, the format to which Harbor converts the logs of the agents that it runs."""

from ctxlab.readers.agents import Agent
from ctxlab.readers.atif.tools import TOOLS
from ctxlab.readers.atif.trajectories import FORMAT

AGENT = Agent("atif", "ATIF", (FORMAT,), toolset=TOOLS, tools="bash_command mark_task_complete", attended=False)
