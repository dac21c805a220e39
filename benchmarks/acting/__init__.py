"""Explanations beside exact ones and `shap`, and chosen rows beside random ones."""
