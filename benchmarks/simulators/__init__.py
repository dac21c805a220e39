"""The default model beside scikit-learn's Gaussian processes, on exact simulators."""
