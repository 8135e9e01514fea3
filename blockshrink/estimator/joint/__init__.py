"""Denoise related channels together: leads, stacks of spectra, repeated sweeps or stereo.

Each channel has been denoised apart. `components` makes a second estimate from what the channels
have in common, after `shared_noise` has found the noise that they have in common. `mixing` then
gives that estimate as much weight, in each channel and at each time, as it lowers the risk.
"""

from blockshrink.estimator.joint.advice import joint_advice
from blockshrink.estimator.joint.estimate import estimate_jointly
from blockshrink.estimator.joint.groups import joint_groups

__all__ = ["estimate_jointly", "joint_advice", "joint_groups"]
