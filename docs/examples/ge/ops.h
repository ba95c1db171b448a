/** @brief Clamps "x" to at most "limit". */
REG_OP(Ceiling)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .DATATYPE(T, TensorType({DT_FLOAT16, DT_FLOAT}))
    .REQUIRED_ATTR(limit, Float)
    .OP_END_FACTORY_REG(Ceiling)
