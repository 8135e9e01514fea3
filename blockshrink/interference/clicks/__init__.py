"""Clicks in sound. `repair` runs it all: `search` finds them in the errors of `prediction`, and
`wave` estimates each.
"""
