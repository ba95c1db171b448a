import mxnet._

/** Prints one line for each check: its name, then a shape and elements, or some text. */
object Checks {
  def show(name: String, array: NDArray): Unit =
    println(s"$name|${array.shape.mkString(",")}|${array.toDoubles.mkString(",")}")

  def say(name: String, text: Any): Unit = println(s"$name|$text".replace('\n', ' '))

  def failure(name: String)(action: => Any): Unit =
    try { action; say(name, "no error") } catch { case error: Exception => say(name, error) }

  def main(arguments: Array[String]): Unit = {
    failure("wrong library")(MXNet.load(arguments(0) + ".missing"))
    MXNet.load(arguments(0))
    values()
    random()
    graph()
    failedKernel()
  }

  def failedKernel(): Unit = {
    val failed = NDArray.random.normal(Some(0.0), Some(-1.0), Some(Seq(2)))
    val after = NDArray.random.uniform(Some(5.0), Some(6.0), Some(Seq(100)))
    failure("wait")(MXNet.waitAll())
    failure("failed read")(failed.toFloats)
    failure("failed input")(NDArray.api.relu(failed))
    failure("second wait")(MXNet.waitAll())
    say("after a failure", after.toFloats.forall(value => value >= 5 && value <= 6))
  }

  def values(): Unit = {
    val nd = NDArray.api
    val x = NDArray(Array(3f, -1f, 2f, -4f, 6f, 5f), 2, 3)
    val w = NDArray(Array.tabulate(12)(_ / 4f), 4, 3)
    show("relu", nd.relu(x))
    show("sum", nd.sum(x, axis = Some(Seq(1)), keepdims = Some(true)))
    show("dot", nd.dot(x, w, transpose_b = Some(true)))
    show("clip", nd.clip(x, -1.5, 2.5))
    show("concat", nd.concat(Seq(x, w), dim = Some(0)))
    show("add_n", nd.add_n(Seq(x, x, x)))
    show("tanh", nd.Activation(x, "tanh"))
    show("softmax", nd.softmax(x))
    show("no bias", nd.FullyConnected(x, w, num_hidden = 4, no_bias = Some(true)))
    show("bias", nd.FullyConnected(x, w, Some(NDArray(Array(1f, 2f, 3f, 4f))), 4))
    show("split", nd.split(x, 3).last)
    show("slice", nd.slice(x, Seq(None, 1), Seq(None, 3)))
    show("slice_axis", nd.slice_axis(x, 1, 1, None))
    show("flat sort", nd.sort(x, axis = Some(None)))
    show("quadratic", nd._contrib_quadratic(x, a = Some(2), c = Some(1e-3)))
    show("doubles", nd.square(NDArray(Array(0.1, 1e100))))
    val variance = NDArray(Array.fill(6)(0f), 2, 3)
    nd.adam_update(x, x, nd.zeros_like(x), vari = variance, lr = 0.1, beta2 = Some(0.5))
    show("vari", variance)
    val updated =
      nd.multi_sgd_update(Seq(x, x, w, w), Seq(1, 0.25), Seq(0, 0), num_weights = Some(2))
    show("second weight", updated.last)
    say("dtype", nd.cast(x, "int32").dtype)
    failure("enum")(nd.Activation(x, "rellu"))
    failure("shapes")(nd.dot(x, x))
    x.close()
    failure("closed")(nd.relu(x))
  }

  def random(): Unit = {
    val (random, many) = (NDArray.random, Some(Seq(4000)))
    show("scalar normal", random.normal(mu = Some(10.0), sigma = Some(2.0), shape = many))
    val (mu, sigma) = (NDArray(Array(-5f, 5f)), NDArray(Array(1f, 3f)))
    show("tensor normal", random.normal(Some(mu), Some(sigma), many))
    show("default uniform", random.uniform(shape = many))
    show("negative_binomial", random.negative_binomial(Some(3.0), Some(0.5), many))
    show("randint", random.randint(2, 5, many))
    val drawn = Symbol.random.normal(Some(Symbol.variable("m")), Some(Symbol.variable("s")), many)
    say("tensor symbol", drawn.inferShape("m" -> Seq(2), "s" -> Seq(2)).outputs)
    say("scalar symbol", Symbol.random.gamma(Some(2), shape = many).inferShape().outputs)
  }

  def graph(): Unit = {
    val sym = Symbol.api
    val image = Symbol.variable("image")
    val conv = sym.Convolution(Some(image), kernel = Seq(3, 3), num_filter = 8, name = Some("conv"))
    val normal = sym.BatchNorm(Some(conv), name = Some("norm"))
    val pooled = sym.Pooling(Some(normal), kernel = Some(Seq(2, 2)), stride = Some(Seq(2, 2)))
    val both = sym.concat(Seq(pooled, sym.relu(Some(pooled))))
    val bias = Some(Symbol.variable("offset"))
    val scores = sym.FullyConnected(Some(both), bias = bias, num_hidden = 10, name = Some("dense"))
    val halves = sym.split(Some(scores), 2)
    val shapes = halves.inferShape("image" -> Seq(4, 3, 10, 10))
    say("outputs", shapes.outputs)
    for ((name, shape) <- shapes.arguments ++ shapes.auxiliaryStates) say(name, shape)
    say("one output", halves(1).outputs.length)
    say("json", halves.toJson.contains("Convolution"))
    failure("unsettled")(halves.inferShape())
  }
}
