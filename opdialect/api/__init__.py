"""What `import opdialect` exposes."""
