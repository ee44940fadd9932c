"""Compiled numerical work: arrays in, arrays out."""
