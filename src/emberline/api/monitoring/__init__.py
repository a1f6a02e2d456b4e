"""Watching an application: its status, progress, profiles and log."""
