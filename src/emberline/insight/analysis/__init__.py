"""Facts worked out from the records, which the doctor, `why`, what-if and the UI share."""
