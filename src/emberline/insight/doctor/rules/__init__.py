"""The doctor's rules, by topic. Each takes a Case and yields findings; docs/tuning.md states when each fires."""
