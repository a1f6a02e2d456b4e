"""The node agent, which starts and watches one host's executors."""
