"""Simulators to try nroy on."""
