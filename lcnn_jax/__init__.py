"""Activity recognition from colour and depth video with latent sub-activities.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that the array
core loads no video, dataset, checkpoint or plotting library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
