"""The names of `pyspark.rddsampler`."""

from emberline.api.samplers import RDDRangeSampler, RDDSampler, RDDSamplerBase, RDDStratifiedSampler

__all__ = ["RDDRangeSampler", "RDDSampler", "RDDSamplerBase", "RDDStratifiedSampler"]
