"""The named views of `feature_repo/`, and the registry and stores through which Feast reads them."""
