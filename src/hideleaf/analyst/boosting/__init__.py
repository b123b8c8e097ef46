"""Boosted trees over tokens, and their blend with the online learner."""
