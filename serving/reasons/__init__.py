"""Why a PD is as high as it is, in words."""
