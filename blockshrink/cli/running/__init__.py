"""Running a batch: finding the inputs, planning the outputs, and writing files safely."""
