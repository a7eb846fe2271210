"""Each module or package here is a suite: ``run(settings)`` yields its measurements.

A name that starts with an underscore is no suite.
"""
