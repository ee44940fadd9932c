"""Weighted trees."""
