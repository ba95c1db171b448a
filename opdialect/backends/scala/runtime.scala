import com.sun.jna.{Memory, NativeLibrary, Pointer, StringArray}
import com.sun.jna.ptr.{IntByReference, PointerByReference}
import java.util.concurrent.atomic.AtomicLong
import scala.collection.mutable.ArrayBuffer

/** MXNet refused a call, or one of its kernels failed. */
final class MXNetError(message: String) extends RuntimeException(message)

/** The shared library: the one given to `load`, or else the one that MXNET_LIBRARY_PATH names, or
  * else `libmxnet.so` on JNA's search path.
  */
object MXNet {
  private var chosen: Option[String] = None

  /** Chooses the library. Call it before anything else. */
  def load(path: String): Unit = synchronized {
    if (chosen.exists(_ != path)) throw new MXNetError("already running on " + chosen.get)
    chosen = Some(path)
    try library catch { case error: MXNetError => chosen = None; throw error }
  }

  /** Returns when MXNet has finished. Throws a kernel's failure that has not been thrown yet. */
  def waitAll(): Unit = Failures.throwUnreported()

  lazy val library: NativeLibrary = {
    val path = chosen.orElse(sys.env.get("MXNET_LIBRARY_PATH")).getOrElse("mxnet")
    try {
      val opened = NativeLibrary.getInstance(path)
      val shutdown = opened.getFunction("MXNotifyShutdown")
      sys.addShutdownHook(shutdown.invokeInt(Array[AnyRef]()))
      // The older operators, such as SliceChannel, are registered when the names are first listed.
      val listing = Array[AnyRef](new IntByReference, new PointerByReference)
      opened.getFunction("MXListAllOpNames").invokeInt(listing)
      chosen = Some(path)
      opened
    } catch {
      case error: UnsatisfiedLinkError =>
        val advice = "set MXNET_LIBRARY_PATH or call MXNet.load(path)"
        throw new MXNetError(s"'$path' is no MXNet library; $advice\n${error.getMessage}")
    }
  }
}

private object Native {
  def call(function: String, arguments: Any*): Unit = {
    val plain = arguments.map {
      case handle: Handle => handle.pointer
      case text: String => (text + 0.toChar).getBytes("UTF-8")
      case other => other.asInstanceOf[AnyRef]
    }
    if (MXNet.library.getFunction(function).invokeInt(plain.toArray) != 0) {
      val report = MXNet.library.getFunction("MXGetLastError").invokePointer(Array[AnyRef]())
      val message = report.getString(0, "UTF-8").split("MXNetError: ").last
      throw new MXNetError(message.split("Stack trace:").head.trim)
    }
    keep(arguments.collect { case handle: Handle => handle })
  }

  /** Keeps the garbage collector from freeing handles up to this point. */
  def keep(handles: Iterable[Handle]): Unit = handles.foreach(_.synchronized(()))

  /** For the functions whose last parameter receives a pointer. */
  def pointer(function: String, arguments: Any*): Pointer = {
    val answer = new PointerByReference
    call(function, arguments :+ answer: _*)
    answer.getValue
  }

  def strings(texts: Iterable[String]): StringArray = new StringArray(texts.toArray, "UTF-8")

  def ints(start: Pointer, count: Int): Vector[Int] =
    Vector.tabulate(count)(index => start.getInt(4L * index))

  def pointers(start: Pointer, count: Int): Vector[Pointer] =
    if (count > 0) start.getPointerArray(0, count).toVector else Vector()
}

/** MXNet reports a failure once, to whoever waits first, and then offers whatever memory holds. So
  * each call first waits for the one before it, and a failure belongs to the one call in flight.
  */
private object Failures {
  private var inFlight: Seq[Handle] = Nil
  private val messages = new java.util.WeakHashMap[Handle, String]
  private val unreported = scala.collection.mutable.LinkedHashSet[String]()

  /** Runs `action` unless one of its inputs has failed. It gives the arrays that it writes. */
  def guard(inputs: Seq[Handle])(action: => Seq[Handle]): Unit = synchronized {
    settle()
    for (input <- inputs; message <- Option(messages.get(input))) {
      unreported -= message
      throw new MXNetError(message)
    }
    inFlight = action
  }

  def throwUnreported(): Unit = synchronized {
    settle()
    val first = unreported.headOption
    unreported.clear()
    first.foreach(message => throw new MXNetError(message))
  }

  private def settle(): Unit = {
    try Native.call("MXNDArrayWaitAll")
    catch {
      case error: MXNetError =>
        unreported += error.getMessage
        inFlight.foreach(messages.put(_, error.getMessage))
    }
    inFlight = Nil
  }
}

/** Something inside MXNet. `close` frees it; otherwise the garbage collector does. */
sealed abstract class Handle(private var address: Pointer, free: String) extends AutoCloseable {
  def pointer: Pointer = synchronized {
    if (address == null) throw new IllegalStateException("this handle has been closed")
    address
  }

  def close(): Unit = synchronized {
    if (address != null) Native.call(free, address)
    address = null
  }

  override protected def finalize(): Unit = close()
}

/** An array. MXNet computes in the background, so a kernel's failure shows when it is read. */
final class NDArray(address: Pointer) extends Handle(address, "MXNDArrayFree") {
  def shape: Vector[Int] = {
    val rank = new IntByReference
    val sizes = Native.pointer("MXNDArrayGetShapeEx", this, rank)
    Native.ints(sizes, rank.getValue)
  }

  def dtype: String = {
    val code = new IntByReference
    Native.call("MXNDArrayGetDType", this, code)
    NDArray.dtypes.lift(code.getValue).getOrElse("type " + code.getValue)
  }

  /** The elements in row-major order, converted if they are of another type. */
  def toFloats: Array[Float] = read("float32", new Array[Float](_))
  def toDoubles: Array[Double] = read("float64", new Array[Double](_))
  def toInts: Array[Int] = read("int32", new Array[Int](_))

  private def read[T](dtype: String, allocate: Int => Array[T]): Array[T] = {
    val dense = new Call("Cast").input("data", this).set("dtype", dtype).result()
    try {
      val elements = allocate(dense.shape.product)
      Failures.guard(Seq(dense)) {
        Native.call("MXNDArraySyncCopyToCPU", dense, elements, elements.length.toLong)
        Nil
      }
      elements
    } finally dense.close()
  }
}

object NDArray {
  def api: NDArrayAPI.type = NDArrayAPI
  def random: NDArrayRandom.type = NDArrayRandom

  /** Copies elements in row-major order. Without a shape it is a vector. */
  def apply(values: Array[Float], shape: Int*): NDArray = copy(values, "float32", shape)
  def apply(values: Array[Double], shape: Int*): NDArray = copy(values, "float64", shape)
  def apply(values: Array[Int], shape: Int*): NDArray = copy(values, "int32", shape)

  private val dtypes =
    Vector("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool")

  private def copy[T](values: Array[T], dtype: String, shape: Seq[Int]): NDArray = {
    val sizes = if (shape.isEmpty) Array(values.length) else shape.toArray
    val fits = sizes.forall(_ > 0) && sizes.map(BigInt(_)).product == values.length
    require(fits, s"${values.length} values do not make the shape ${sizes.mkString("x")}")
    val (cpu, device, lazily, code) = (1, 0, 0, dtypes.indexOf(dtype))
    val array = new NDArray(
      Native.pointer("MXNDArrayCreateEx", sizes, sizes.length, cpu, device, lazily, code))
    Native.call("MXNDArraySyncCopyFromCPU", array, values, values.length.toLong)
    array
  }
}

/** The shapes in a graph. */
final case class Shapes(
  arguments: Map[String, Vector[Int]],
  outputs: Vector[Vector[Int]],
  auxiliaryStates: Map[String, Vector[Int]])

/** The outputs of a graph. */
final class Symbol(address: Pointer) extends Handle(address, "MXSymbolFree") {
  def arguments: Vector[String] = names("MXSymbolListArguments")
  def outputs: Vector[String] = names("MXSymbolListOutputs")
  def auxiliaryStates: Vector[String] = names("MXSymbolListAuxiliaryStates")

  /** One of several outputs. */
  def apply(index: Int): Symbol = new Symbol(Native.pointer("MXSymbolGetOutput", this, index))

  def toJson: String = Native.pointer("MXSymbolSaveToJSON", this).getString(0, "UTF-8")

  /** Every shape, from those of some arguments. */
  def inferShape(known: (String, Seq[Int])*): Shapes = {
    val starts = known.scanLeft(0)(_ + _._2.length).toArray
    val question = Seq[Any](
      this, known.length, Native.strings(known.map(_._1)), starts, known.flatMap(_._2).toArray)
    def answer = (new IntByReference, new PointerByReference, new PointerByReference)
    val (answers, complete) = (Vector.fill(3)(answer), new IntByReference)
    val all = question ++ answers.flatMap(_.productIterator) :+ complete
    Native.call("MXSymbolInferShapeEx", all: _*)
    if (complete.getValue == 0) throw new MXNetError("the given shapes do not settle all others")
    val groups = answers.map { case (count, ranks, sizes) =>
      val starts = Native.pointers(sizes.getValue, count.getValue)
      starts.zip(Native.ints(ranks.getValue, count.getValue)).map((Native.ints _).tupled)
    }
    Shapes(arguments.zip(groups(0)).toMap, groups(1), auxiliaryStates.zip(groups(2)).toMap)
  }

  private def names(function: String): Vector[String] = {
    val count = new IntByReference
    val texts = Native.pointer(function, this, count)
    Native.pointers(texts, count.getValue).map(_.getString(0, "UTF-8"))
  }
}

object Symbol {
  def api: SymbolAPI.type = SymbolAPI
  def random: SymbolRandom.type = SymbolRandom

  def variable(name: String): Symbol = new Symbol(Native.pointer("MXSymbolCreateVariable", name))
}

/** Evidence that `T` can be a distribution's parameter: it is a number, or the array type `A`. */
final class Parameter[A, T] private (val isScalar: Boolean)

sealed trait OtherParameters {
  implicit def float[A]: Parameter[A, Float] = Parameter.of(isScalar = true)
  implicit def int[A]: Parameter[A, Int] = Parameter.of(isScalar = true)
  implicit def array[A <: Handle]: Parameter[A, A] = Parameter.of(isScalar = false)
}

object Parameter extends OtherParameters {
  /** It comes before the others, so it serves a call that gives no parameter at all. */
  implicit def double[A]: Parameter[A, Double] = of(isScalar = true)

  def of[A, T](isScalar: Boolean): Parameter[A, T] = new Parameter(isScalar)
}

/** Gathers the arguments of one operator, then runs it or adds it to a graph. */
private final class Call(operator: String) {
  private val inputs = ArrayBuffer[(String, Option[Handle])]()
  private val parameters = ArrayBuffer[(String, String)]()
  private val writes = ArrayBuffer[Handle]()

  /** Takes a handle, an `Option` of one or a sequence of them. */
  def input(name: String, value: Any): Call = {
    value match {
      case handle: Handle => inputs += name -> Some(handle)
      case None => inputs += name -> None
      case Some(handle) => input(name, handle)
      case members: Seq[_] if members.nonEmpty => members.foreach(input("", _))
      case _ => refuse(s"'$name' must be given, got $value")
    }
    this
  }

  /** An input that the operator may write. */
  def written(name: String, value: Any): Call = {
    val earlier = present.length
    input(name, value)
    writes ++= present.drop(earlier)
    this
  }

  def set(name: String, value: Any, choices: String*): Call = {
    val text = Call.text(value)
    if (choices.nonEmpty && value != None && !choices.contains(text))
      refuse(s"'$name' must be one of ${choices.mkString(", ")}, got $text")
    parameters += name -> text
    this
  }

  /** A parameter that is not given is not sent, which leaves it at MXNet's default. */
  def option(name: String, value: Option[Any], choices: String*): Call =
    if (value.isEmpty) this else set(name, value.get, choices: _*)

  def count(name: String): Call = set(name, present.length)

  def results(): IndexedSeq[NDArray] =
    if (Call.multiUpdate.matcher(operator).matches) newWeights() else newArrays()

  /** MXNet cannot size the results of these, so they start as copies of the old weights. */
  private def newWeights(): IndexedSeq[NDArray] = {
    val (named, held) = (parameters.toMap, present)
    val count = named.getOrElse("num_weights", named.getOrElse("num_tensors", "1")).toInt
    // Each weight leads a group of inputs. These come after the groups, and serve them all.
    val shared =
      if (operator.startsWith("preloaded")) 2 else if (operator.contains("adamw")) 1 else 0
    if (count < 1 || count > held.length - shared)
      refuse(s"${held.length} arrays cannot hold $count weights")
    val groups = held.grouped((held.length - shared) / count).take(count).toVector
    val weights = groups.map(group => new Call("_copy").input("data", group.head).result())
    val outputs = new Memory(count.toLong * com.sun.jna.Native.POINTER_SIZE)
    outputs.write(0, weights.map(_.pointer).toArray, 0, count)
    run(new IntByReference(count), new PointerByReference(outputs))(weights)
    outputs.synchronized(()) // Until here, the garbage collector must not free it.
    weights
  }

  private def newArrays(): IndexedSeq[NDArray] = {
    val (count, outputs) = (new IntByReference, new PointerByReference)
    lazy val arrays = Native.pointers(outputs.getValue, count.getValue).map(new NDArray(_))
    run(count, outputs)(arrays)
    arrays
  }

  /** `results` is evaluated once MXNet has taken the call. */
  private def run(count: IntByReference, outputs: PointerByReference)(
      results: => Seq[NDArray]): Unit = {
    val held = present
    Failures.guard(held) {
      invoke("MXImperativeInvoke", handle, held.length, held.map(_.pointer).toArray, count, outputs,
        parameters.length, keys, values)
      results ++ writes
    }
    Native.keep(held)
  }

  def result(): NDArray = results().head

  /** MXNet makes a variable for each input that is left out. */
  def node(name: Option[String]): Symbol = {
    val (created, held) = (new PointerByReference, present)
    invoke("MXSymbolCreateAtomicSymbol", handle, parameters.length, keys, values, created)
    val symbol = new Symbol(created.getValue)
    val hasGap = inputs.take(held.length).exists(_._2.isEmpty)
    val names = if (hasGap) Native.strings(inputs.filter(_._2.nonEmpty).map(_._1)) else null
    val label = name.getOrElse(operator + Call.nodes.getAndIncrement())
    invoke("NNSymbolCompose", symbol, label, held.length, names, held.map(_.pointer).toArray)
    Native.keep(held)
    symbol
  }

  private def present: Vector[Handle] = inputs.flatMap(_._2).toVector
  private def handle: Pointer = Native.pointer("NNGetOpHandle", operator)
  private def keys: StringArray = Native.strings(parameters.map(_._1))
  private def values: StringArray = Native.strings(parameters.map(_._2))
  private def refuse(problem: String) = throw new IllegalArgumentException(s"$operator: $problem")

  private def invoke(function: String, arguments: Any*): Unit =
    try Native.call(function, arguments: _*)
    catch { case error: MXNetError => throw new MXNetError(s"$operator: ${error.getMessage}") }
}

private object Call {
  private val nodes = new AtomicLong
  private val multiUpdate = """(_|preloaded_)?multi_\w+_update""".r.pattern

  /** A whole number has no point, so that it also suits an integer parameter. */
  private def text(value: Any): String = value match {
    case Some(inner) => text(inner)
    case members: Seq[_] => members.map(text).mkString("[", ",", "]")
    case number: Float => text(number.toDouble)
    case number: Double => number.toString.stripSuffix(".0")
    case other => String.valueOf(other)
  }
}
