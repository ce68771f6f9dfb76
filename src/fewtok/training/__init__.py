"""Trainers: from counts to a vocabulary."""
