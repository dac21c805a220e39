"""The default model beside gradient boosting, on a folder of real tables."""
