"""The names of `pyspark.rddsampler`."""

from emberline.api.values.samplers import RDDRangeSampler, RDDSampler, RDDSamplerBase, RDDStratifiedSampler

__all__ = ["RDDRangeSampler", "RDDSampler", "RDDSamplerBase", "RDDStratifiedSampler"]
