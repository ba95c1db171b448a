// The adapters of the `ms` library. Inputs are in the order of GE's schemas.
//
// `cast(..., result)` stands where an operator takes a dtype that it does not return, as `sin`
// takes integers. GE's operators convert nothing.

// The GE operators and ports that MindSpore 2.5 itself chooses. Those that start with Cust are
// MindSpore's, and need its operator package on the device.

ge.adapter "ms.abs" to "Abs"(x = input) -> (y)
ge.adapter "ms.argmax_with_value" to "ArgMaxWithValue"(x = input)
  {dimension = axis, keep_dims = keep_dims} -> (indice, values)
ge.adapter "ms.argmin_with_value" to "ArgMinWithValue"(x = input)
  {dimension = axis, keep_dims = keep_dims} -> (indice, values)
ge.adapter "ms.as_strided" to "AsStrided"
  (x = input, size = size, stride = stride, storage_offset = storage_offset) -> (y)
ge.adapter "ms.atanh" to "Atanh"(x = cast(input, result)) -> (y)
ge.adapter "ms.batch_mat_mul" to "BatchMatMul"(x1 = x, x2 = y)
  {adj_x1 = transpose_a, adj_x2 = transpose_b} -> (y)
ge.adapter "ms.binary_cross_entropy_with_logits" to "SigmoidCrossEntropyWithLogitsV2"
  (predict = input, target = target, weight = weight, pos_weight = posWeight)
  {reduction = reduction(reduction)} -> (loss)
ge.adapter "ms.broadcast_to" to "BroadcastTo"(x = input, shape = shape) -> (y)
ge.adapter "ms.cast" to "Cast"(x = input) {dst_type = dtype_number(dtype)} -> (y)
ge.adapter "ms.ceil" to "Ceil"(x = input) -> (y)
ge.adapter "ms.concat" to "Concat"(concat_dim = axis, x = cast(tensors, result))
  {N = count(tensors)} -> (y)
ge.adapter "ms.cos" to "Cos"(x = cast(input, result)) -> (y)
ge.adapter "ms.cosh" to "Cosh"(x = cast(input, result)) -> (y)
ge.adapter "ms.cross" to "Cross"(x1 = input, x2 = other) {dim = dim} -> (y)
ge.adapter "ms.cummax" to "Cummax"(x = input) {dim = axis} -> (y, indices)
ge.adapter "ms.div" to "Div"(x1 = cast(input, result), x2 = cast(other, result)) -> (y)
ge.adapter "ms.elu_ext" to "Elu"(x = input) {alpha = alpha} -> (y)
ge.adapter "ms.elu_grad_ext" to "EluGradV2"(grads = dout, activations = x) {alpha = alpha} -> (y)
ge.adapter "ms.embedding_dense_backward" to "EmbeddingDenseGrad"(grad = grad, indices = indices)
  {num_weights = num_weights, padding_idx = or_else(padding_idx, -1),
   scale_grad_by_freq = scale_grad_by_freq} -> (y)
ge.adapter "ms.equal" to "Equal"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.erf" to "Erf"(x = cast(input, result)) -> (y)
ge.adapter "ms.erfc" to "Erfc"(x = cast(input, result)) -> (y)
ge.adapter "ms.erfinv" to "Erfinv"(input_x = cast(input, result)) -> (output_y)
ge.adapter "ms.exp" to "Exp"(x = cast(input, result)) -> (y)
ge.adapter "ms.expand_dims" to "ExpandDims"(x = input_x, axis = axis) -> (y)
ge.adapter "ms.expm1" to "Expm1"(x = cast(input, result)) -> (y)
ge.adapter "ms.eye" to "Eye"() {num_rows = n, num_columns = m, dtype = dtype_number(dtype)} -> (y)
ge.adapter "ms.flash_attention_score" to "FlashAttentionScore"
  (query = query, key = key, value = value, real_shift = real_shift, drop_mask = drop_mask,
   padding_mask = padding_mask, atten_mask = attn_mask, prefix = prefix,
   actual_seq_qlen = actual_seq_qlen, actual_seq_kvlen = actual_seq_kvlen)
  {head_num = head_num, keep_prob = keep_prob, scale_value = scale_value,
   pre_tockens = pre_tokens, next_tockens = next_tokens, inner_precise = inner_precise,
   input_layout = input_layout(input_layout), sparse_mode = sparse_mode}
  -> (softmax_max, softmax_sum, softmax_out, attention_out)
ge.adapter "ms.flash_attention_score_grad" to "FlashAttentionScoreGrad"
  (query = query, key = key, value = value, dy = dy, pse_shift = pse_shift,
   drop_mask = drop_mask, padding_mask = padding_mask, atten_mask = atten_mask,
   softmax_max = softmax_max, softmax_sum = softmax_sum, softmax_in = softmax_in,
   attention_in = attention_in, prefix = prefix, actual_seq_qlen = actual_seq_qlen,
   actual_seq_kvlen = actual_seq_kvlen)
  {head_num = head_num, keep_prob = keep_prob, scale_value = scale_value,
   pre_tockens = pre_tokens, next_tockens = next_tokens, inner_precise = inner_precise,
   input_layout = input_layout(input_layout), sparse_mode = sparse_mode} -> (dq, dk, dv, dpse)
ge.adapter "ms.floor" to "Floor"(x = input) -> (y)
ge.adapter "ms.gather_d" to "GatherElements"(x = x, index = index) {dim = dim} -> (y)
ge.adapter "ms.gather_d_grad_v2" to "CustGatherDGradV2"(x = x, index = index, grad = dout)
  {dim = dim} -> (output)
ge.adapter "ms.gcd" to "CustGcd"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.gelu" to "Gelu"(x = input) -> (y)
ge.adapter "ms.gelu_grad" to "GeluGrad"(dy = dy, x = x, y = y) -> (z)
ge.adapter "ms.glu" to "GLU"(x = x) {dim = axis} -> (y)
ge.adapter "ms.glu_grad" to "GLUGrad"(y_grad = grads, x = x) {dim = axis} -> (x_grad)
ge.adapter "ms.greater" to "Greater"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.greater_equal" to "GreaterEqual"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.grid_sampler_2d" to "GridSampler2D"(x = input_x, grid = grid)
  {interpolation_mode = enum(interpolation_mode, ["bilinear", "nearest", "bicubic"]),
   padding_mode = enum(padding_mode, ["zeros", "border", "reflection"]),
   align_corners = align_corners} -> (y)
ge.adapter "ms.grid_sampler_2d_grad" to "GridSampler2DGrad"(grad = grad, x = input_x, grid = grid)
  {interpolation_mode = enum(interpolation_mode, ["bilinear", "nearest"]),
   padding_mode = enum(padding_mode, ["zeros", "border", "reflection"]),
   align_corners = align_corners} -> (dx, dgrid)
ge.adapter "ms.grid_sampler_3d" to "GridSampler3D"(x = input_x, grid = grid)
  {interpolation_mode = enum(interpolation_mode, ["bilinear", "nearest"]),
   padding_mode = enum(padding_mode, ["zeros", "border", "reflection"]),
   align_corners = align_corners} -> (y)
ge.adapter "ms.grid_sampler_3d_grad" to "GridSampler3DGrad"(grad = grad, x = input_x, grid = grid)
  {interpolation_mode = enum(interpolation_mode, ["bilinear", "nearest"]),
   padding_mode = enum(padding_mode, ["zeros", "border", "reflection"]),
   align_corners = align_corners} -> (dx, dgrid)
ge.adapter "ms.hshrink" to "HardShrink"(input_x = input) {lambd = lambd} -> (output_y)
ge.adapter "ms.hshrink_grad" to "HardShrinkGrad"(gradients = gradients, features = features)
  {lambd = lambd} -> (backprops)
ge.adapter "ms.hsigmoid" to "HardSigmoid"(input_x = input) -> (output_y)
ge.adapter "ms.hsigmoid_grad" to "HardSigmoidGrad"(grads = grads, input_x = input_x) -> (y)
ge.adapter "ms.hswish" to "HardSwish"(x = input) -> (y)
ge.adapter "ms.hswish_grad" to "HardSwishGrad"(grad = y_grad, x = x) -> (y)
ge.adapter "ms.isclose" to "IsClose"(x1 = input, x2 = other)
  {rtol = rtol, atol = atol, equal_nan = equal_nan} -> (y)
ge.adapter "ms.isfinite" to "IsFinite"(x = input) -> (y)
ge.adapter "ms.isinf" to "IsInf"(x = input) -> (y)
ge.adapter "ms.layer_norm_ext" to "LayerNormV4"
  (x = input, normalized_shape = tensor(normalized_shape, "int32"), gamma = weight, beta = bias)
  {epsilon = eps} -> (y, mean, rstd)
ge.adapter "ms.lerp" to "Lerp"(start = input, end = end, weight = weight) -> (y)
ge.adapter "ms.less" to "Less"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.less_equal" to "LessEqual"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.log" to "Log"(x = cast(input, result)) -> (y)
ge.adapter "ms.log1p" to "Log1p"(x = cast(input, result)) -> (y)
ge.adapter "ms.log_softmax" to "LogSoftmaxV2"(logits = logits)
  {axes = int_list(axis)} -> (logsoftmax)
ge.adapter "ms.log_softmax_grad" to "LogSoftmaxGrad"(grad = grad, x = logits)
  {axis = int_list(axis)} -> (y)
ge.adapter "ms.logical_and" to "LogicalAnd"(x1 = cast(x, result), x2 = cast(y, result)) -> (y)
ge.adapter "ms.logical_not" to "LogicalNot"(x = cast(input, result)) -> (y)
ge.adapter "ms.logical_or" to "LogicalOr"(x1 = cast(x, result), x2 = cast(y, result)) -> (y)
ge.adapter "ms.logical_xor" to "CustLogicalXor"(x = cast(input, result), y = cast(other, result))
  -> (output)
ge.adapter "ms.logsigmoid" to "LogSigmoid"(x = input) -> (y)
ge.adapter "ms.masked_fill" to "MaskedFill"(x = input_x, mask = mask, value = cast(value, result))
  -> (y)
ge.adapter "ms.masked_select" to "MaskedSelect"(x = input, mask = mask) -> (y)
ge.adapter "ms.masked_select_grad" to "CustMaskedSelectGrad"(x = input, mask = mask, grad = grad)
  -> (dx)
ge.adapter "ms.matmul" to "MatMulV2"(x1 = input, x2 = mat2)
  {transpose_x1 = transpose_a, transpose_x2 = transpose_b} -> (y)
ge.adapter "ms.maximum" to "Maximum"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.meshgrid" to "Meshgrid"(x = inputs) {indexing = enum(indexing, ["ij", "xy"])} -> (y)
ge.adapter "ms.minimum" to "Minimum"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.mul" to "Mul"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.nan_to_num" to "NanToNum"(x = input)
  {nan = nan, posinf = posinf, neginf = neginf} -> (y)
ge.adapter "ms.neg" to "Neg"(x = input) -> (y)
ge.adapter "ms.nllloss" to "NLLLoss"(x = logits, target = labels, weight = weight)
  {reduction = reduction(reduction), ignore_index = ignore_index} -> (y, total_weight)
ge.adapter "ms.nllloss_grad" to "NLLLossGrad"
  (x = logits, y_grad = loss_grad, target = labels, weight = weight,
   total_weight = total_weight)
  {reduction = reduction(reduction), ignore_index = ignore_index} -> (x_grad)
ge.adapter "ms.non_zero" to "NonZero"(x = input) -> (y)
ge.adapter "ms.not_equal" to "NotEqual"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.polar" to "CustPolar"(abs = abs, angle = angle) -> (y)
ge.adapter "ms.pow" to "Pow"(x1 = input, x2 = exponent) -> (y)
ge.adapter "ms.prelu" to "PRelu"(x = input, weight = weight) -> (y)
ge.adapter "ms.prelu_grad" to "PReluGrad"(grads = dy, features = x, weights = weight) -> (dx, da)
ge.adapter "ms.reciprocal" to "Reciprocal"(x = cast(input, result)) -> (y)
ge.adapter "ms.reduce_all" to "ReduceAll"(x = cast(input, result), axes = axes(axis, input))
  {keep_dims = keep_dims} -> (y)
ge.adapter "ms.reduce_any" to "ReduceAny"(x = cast(x, result), axes = axes(axis, x))
  {keep_dims = keep_dims} -> (y)
ge.adapter "ms.reduce_max" to "ReduceMax"(x = x, axes = axes(axis, x))
  {keep_dims = keep_dims} -> (y)
ge.adapter "ms.reduce_min" to "ReduceMin"(x = x, axes = axes(axis, x))
  {keep_dims = keep_dims} -> (y)
ge.adapter "ms.relu" to "Relu"(x = input) -> (y)
ge.adapter "ms.relu_grad" to "ReluGrad"(gradients = y_backprop, features = x) -> (backprops)
ge.adapter "ms.reshape" to "Reshape"(x = input, shape = shape) -> (y)
ge.adapter "ms.reverse_v2" to "ReverseV2"(x = input, axis = axis) -> (y)
ge.adapter "ms.rms_norm" to "RmsNorm"(x = x, gamma = gamma) {epsilon = epsilon} -> (y, rstd)
ge.adapter "ms.rms_norm_grad" to "RmsNormGrad"(dy = dy, x = x, rstd = rstd, gamma = gamma)
  -> (dx, dgamma)
ge.adapter "ms.roll" to "Roll"(x = input) {shifts = shift, dims = axis} -> (y)
ge.adapter "ms.rotary_position_embedding" to "RotaryPositionEmbedding"(x = x, cos = cos, sin = sin)
  {mode = mode} -> (y)
ge.adapter "ms.rotary_position_embedding_grad" to "RotaryPositionEmbeddingGrad"
  (dy = dy, cos = cos, sin = sin, x = dx)
  {mode = mode} -> (dx, dcos, dsin)
ge.adapter "ms.round" to "Round"(x = input) {decimals = decimals} -> (y)
ge.adapter "ms.rsqrt" to "Rsqrt"(x = cast(input, result)) -> (y)
ge.adapter "ms.searchsorted" to "SearchSorted"
  (sorted_sequence = sorted_sequence, values = values, sorter = sorter)
  {dtype = dtype, right = right} -> (out)
ge.adapter "ms.select" to "Select"
  (condition = broadcast(condition, result), x1 = broadcast(input, result),
   x2 = broadcast(other, result)) -> (y)
ge.adapter "ms.select_v2" to "SelectV2"(condition = condition, then = input, else = other)
  -> (result)
ge.adapter "ms.sigmoid" to "Sigmoid"(x = cast(input, result)) -> (y)
ge.adapter "ms.sigmoid_grad" to "SigmoidGrad"(y = y, dy = dy) -> (z)
ge.adapter "ms.sign" to "Sign"(x = input) -> (y)
ge.adapter "ms.silu" to "Swish"(x = input) -> (y)
ge.adapter "ms.silu_grad" to "SiluGrad"(dy = dout, x = x) -> (dx)
ge.adapter "ms.sin" to "Sin"(x = cast(input, result)) -> (y)
ge.adapter "ms.sinc" to "CustSinc"(x = cast(input, result)) -> (y)
ge.adapter "ms.sinh" to "Sinh"(x = cast(input, result)) -> (y)
ge.adapter "ms.slice" to "Slice"(x = input, offsets = begin, size = size) -> (y)
ge.adapter "ms.smooth_l1_loss" to "SmoothL1LossV2"(predict = prediction, label = target)
  {sigma = beta, reduction = reduction(reduction)} -> (loss)
ge.adapter "ms.smooth_l1_loss_grad" to "SmoothL1LossGradV2"
  (predict = prediction, label = target, dout = dout)
  {sigma = beta, reduction = reduction(reduction)} -> (gradient)
ge.adapter "ms.softmax" to "SoftmaxV2"(x = input) {axes = axis} -> (y)
ge.adapter "ms.softshrink" to "SoftShrink"(input_x = input) {lambd = lambd} -> (output_y)
ge.adapter "ms.softshrink_grad" to "SoftShrinkGrad"(input_grad = input_grad, input_x = input_x)
  {lambd = lambd} -> (output_y)
ge.adapter "ms.split" to "Split"(split_dim = tensor(axis, "int32"), x = input_x)
  {num_split = output_num} -> (y)
ge.adapter "ms.sqrt" to "Sqrt"(x = cast(x, result)) -> (y)
ge.adapter "ms.square" to "Square"(x = input) -> (y)
ge.adapter "ms.squeeze" to "Squeeze"(x = input) {axis = axis} -> (y)
ge.adapter "ms.sub" to "Sub"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.tan" to "Tan"(x = cast(input, result)) -> (y)
ge.adapter "ms.tanh" to "Tanh"(x = cast(input, result)) -> (y)
ge.adapter "ms.tanh_grad" to "TanhGrad"(y = y, dy = dy) -> (z)
ge.adapter "ms.tile" to "Tile"(x = input, multiples = dims) -> (y)
ge.adapter "ms.transpose" to "Transpose"(x = input, perm = input_perm) -> (y)
ge.adapter "ms.triu" to "Triu"(x = input) {diagonal = diagonal} -> (y)
ge.adapter "ms.trunc" to "Trunc"(input_x = input) -> (output_y)
ge.adapter "ms.unique_consecutive" to "UniqueConsecutive"(x = input)
  {return_idx = return_idx, return_counts = return_counts, axis = axis} -> (y, idx, count)
ge.adapter "ms.upsample_nearest3d" to "UpsampleNearest3d"(x = x)
  {output_size = output_size, scales = scales} -> (y)
ge.adapter "ms.upsample_nearest3d_grad" to "UpsampleNearest3dGrad"(grad_output = dy)
  {input_size = input_size, output_size = output_size, scales = scales} -> (y)
ge.adapter "ms.upsample_trilinear3d" to "UpsampleTrilinear3d"(x = x)
  {output_size = output_size, scales = scales, align_corners = align_corners} -> (y)
ge.adapter "ms.upsample_trilinear3d_grad" to "UpsampleTrilinear3dGrad"(grad_output = dy)
  {input_size = input_size, output_size = output_size, scales = scales,
   align_corners = align_corners} -> (y)
ge.adapter "ms.xlogy" to "Xlogy"(x1 = cast(input, result), x2 = cast(other, result)) -> (y)

// Operators that MindSpore does not map to GE.

ge.adapter "ms.acos_ext" to "Acos"(x = cast(input, result)) -> (y)
ge.adapter "ms.acosh_ext" to "Acosh"(x = cast(input, result)) -> (y)
ge.adapter "ms.adaptive_avg_pool2d_ext" to "AdaptiveAvgPool2d"(x = input)
  {output_size = output_size} -> (y)
ge.adapter "ms.add" to "Add"(x1 = input, x2 = other) -> (y)
ge.adapter "ms.asin_ext" to "Asin"(x = cast(input, result)) -> (y)
ge.adapter "ms.asinh_ext" to "Asinh"(x = cast(input, result)) -> (y)
ge.adapter "ms.atan_ext" to "Atan"(x = cast(input, result)) -> (y)
ge.adapter "ms.bmm_ext" to "BatchMatMulV2"(x1 = input, x2 = mat2) -> (y)
ge.adapter "ms.clone" to "Identity"(x = input) -> (y)
ge.adapter "ms.contiguous" to "Identity"(x = input) -> (y)
ge.adapter "ms.divs" to "RealDiv"(x1 = cast(input, result), x2 = cast(other, result)) -> (y)
ge.adapter "ms.expand_as" to "BroadcastTo"(x = input, shape = shape(other)) -> (y)
ge.adapter "ms.flatten_ext" to "FlattenV2"(x = input) {axis = start_dim, end_axis = end_dim} -> (y)
ge.adapter "ms.leaky_relu_ext" to "LeakyRelu"(x = input)
  {negative_slope = number_to_float(negative_slope)} -> (y)
ge.adapter "ms.mean_ext" to "ReduceMean"(x = cast(input, result), axes = axes(dim, input))
  {keep_dims = keepdim} -> (y) ignoring (dtype)
ge.adapter "ms.mm_ext" to "MatMulV2"(x1 = input, x2 = mat2) -> (y)
ge.adapter "ms.muls" to "Mul"(x1 = cast(input, result), x2 = cast(other, result)) -> (y)
ge.adapter "ms.ones" to "Fill"(dims = shape, value = cast(1, result)) -> (y) ignoring (dtype)
ge.adapter "ms.pow_tensor_scalar" to "Pow"(x1 = cast(input, result), x2 = cast(exponent, result))
  -> (y)
ge.adapter "ms.stack_ext" to "Pack"(x = cast(tensors, result))
  {axis = dim, N = count(tensors)} -> (y)
ge.adapter "ms.stop_gradient" to "Identity"(x = input) -> (y)
ge.adapter "ms.sum_ext" to "ReduceSum"(x = cast(input, result), axes = axes(dim, input))
  {keep_dims = keepdim} -> (y) ignoring (dtype)
ge.adapter "ms.tril_ext" to "Tril"(x = input) {diagonal = diagonal} -> (y)
ge.adapter "ms.type_as" to "Cast"(x = input) {dst_type = dtype_number(other)} -> (y)
ge.adapter "ms.view_as" to "Reshape"(x = input, shape = shape(other)) -> (y)
ge.adapter "ms.zeros" to "Fill"(dims = size, value = cast(0, result)) -> (y) ignoring (dtype)

// The fused operators for inference, also as MindSpore 2.5 maps them.

ge.adapter "ms.dynamic_quant_ext" to "DynamicQuant"
  (x = x, smooth_scales = smooth_scales)
  -> (y, scale)
ge.adapter "ms.grouped_matmul" to "GroupedMatmul"
  (x = x, weight = weight, bias = bias, scale = scale, offset = offset,
   antiquant_scale = antiquant_scale, antiquant_offset = antiquant_offset, group_list = group_list)
  {split_item = split_item, group_type = group_type} -> (y)
ge.adapter "ms.incre_flash_attention" to "IncreFlashAttention"
  (query = query, key = key, value = value, pse_shift = pse_shift, atten_mask = attn_mask,
   actual_seq_lengths = actual_seq_lengths, dequant_scale1 = dequant_scale1,
   quant_scale1 = quant_scale1, dequant_scale2 = dequant_scale2, quant_scale2 = quant_scale2,
   quant_offset2 = quant_offset2, antiquant_scale = antiquant_scale,
   antiquant_offset = antiquant_offset, block_table = block_table,
   kv_padding_size = kv_padding_size)
  {num_heads = num_heads, input_layout = input_layout(input_layout), scale_value = scale_value,
   num_key_value_heads = num_key_value_heads, block_size = block_size,
   inner_precise = inner_precise} -> (attention_out)
ge.adapter "ms.moe_compute_expert_tokens" to "MoeComputeExpertTokens"
  (sorted_experts = sorted_experts)
  {num_experts = num_expert} -> (total_rows_before_expert)
ge.adapter "ms.moe_finalize_routing" to "MoeFinalizeRouting"
  (expanded_x = expanded_x, x1 = x1, x2 = x2, bias = bias, scales = scales,
   expanded_row_idx = expanded_row_idx, expanded_expert_idx = expanded_expert_idx)
  -> (y)
ge.adapter "ms.moe_gating_top_k_softmax" to "MoeGatingTopKSoftmax"
  (x = x, finished = finished)
  {k = k} -> (y, expert_idx, row_idx)
ge.adapter "ms.moe_init_routing" to "MoeInitRouting"
  (x = x, row_idx = row_idx, expert_idx = expert_idx)
  {active_num = active_num} -> (expanded_x, expanded_row_idx, expanded_expert_idx)
ge.adapter "ms.prompt_flash_attention" to "PromptFlashAttention"
  (query = query, key = key, value = value, pse_shift = pse_shift, atten_mask = attn_mask,
   actual_seq_lengths = actual_seq_lengths, actual_seq_lengths_kv = actual_seq_lengths_kv,
   deq_scale1 = deq_scale1, quant_scale1 = quant_scale1, deq_scale2 = deq_scale2,
   quant_scale2 = quant_scale2, quant_offset2 = quant_offset2)
  {num_heads = num_heads, scale_value = scale_value, pre_tokens = pre_tokens,
   next_tokens = next_tokens, input_layout = input_layout(input_layout),
   num_key_value_heads = num_key_value_heads, sparse_mode = sparse_mode,
   inner_precise = inner_precise} -> (attention_out)
ge.adapter "ms.quant_batch_matmul" to "QuantBatchMatmulV3"
  (x1 = x1, x2 = x2, scale = scale, offset = offset, bias = bias,
   pertoken_scale = pertokenScaleOptional)
  {transpose_x1 = transpose_x1, transpose_x2 = transpose_x2, dtype = dtype_number(dtype)} -> (y)
ge.adapter "ms.quant_v2" to "AscendQuantV2"
  (x = x, scale = scale, offset = offset)
  {sqrt_mode = sqrt_mode, round_mode = round_mode(rounding_mode), dst_type = dtype_number(dst_type)}
  -> (y)
ge.adapter "ms.weight_quant_batch_matmul" to "WeightQuantBatchMatmulV2"
  (x = x, weight = weight, antiquant_scale = antiquant_scale, antiquant_offset = antiquant_offset,
   quant_scale = quant_scale, quant_offset = quant_offset, bias = bias)
  {transpose_x = transpose_x, transpose_weight = transpose_weight,
   antiquant_group_size = antiquant_group_size} -> (y)
