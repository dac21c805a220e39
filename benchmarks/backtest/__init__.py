"""Forecasts against real fits, beside curve fitting."""
