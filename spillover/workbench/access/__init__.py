"""Who gets in: the sign-in, its sessions, and the guard against other sites."""
