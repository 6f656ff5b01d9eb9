"""A Docker engine on which ordinary Dockerfiles build, though no image can be pulled. For trying `verify` by hand."""
