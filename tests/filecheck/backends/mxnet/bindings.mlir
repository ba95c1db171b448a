// RUN: opdialect-opt %s --lower-pyboost | filecheck %s --check-prefix=IR
// RUN: opdialect-opt %s --lower-pyboost -t python | filecheck %s --check-prefix=PYTHON
// RUN: opdialect-opt %s -t scala | filecheck %s --check-prefix=SCALA

// The names and texts are awkward on purpose: tests/peers/mxnet compiles the Scala of this file.
irdl.dialect @awkward {
  irdl.operation @join {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(data: variadic %0)
    irdl.results(output: %1)
  }
  irdl.operation @wait {
    %0 = irdl.any
    %1 = irdl.any
    %2 = irdl.any
    irdl.operands(var: %0, vari: optional %1)
    irdl.results(outputs: variadic %2)
  }
  irdl.operation @custom {}
}

opdef.operator @awkward::@join(
  data: list<tensor>, num_args: int, axis: int? = -1
) -> (output: tensor) attributes {
  name = "Join", aliases = ["join_v2"], target = "mxnet", count = "num_args",
  doc = "Ends */ or opens /* a comment, \\u000a, $x, é, /*/ and\0A/ @param *"
}

opdef.operator @awkward::@wait(
  var: tensor {written}, vari: tensor? = none,
  type: enum = "a" {choices = ["a", "\\u0022\"\0Aé"]},
  val: unsigned = 0 {labels = [["bits", 64]]},
  name: string = "", end_: list<float>
) -> (outputs: list<tensor>) attributes {target = "mxnet"}

opdef.operator @awkward::@custom() attributes {target = "mxnet", dispatch = false}

// IR:      pyboost.stub @Pyboost_Join
// IR-NOT:    keyword = "num_args"
// IR:        pyboost.dispatch({{.*}}) [arguments = 2, target = "mxnet", callee = "Join", count = "num_args"]
// IR-NOT:  pyboost.stub @Pyboost_Custom

// PYTHON:      _Join_operator = mxnet.operator('Join', {'axis': -1}, count='num_args')
// PYTHON:      def Join(data: Sequence[NDArray], axis: int | None = -1) -> NDArray:
// PYTHON:        data = mxnet.tensors('data', data)
// PYTHON:        out = _Join_operator.invoke(mxnet.handles(data), (axis,))
// PYTHON:      ) -> NDArray | list[NDArray]:
// PYTHON:        arguments.check_choice('type'
// PYTHON:        var.handle + (b'' if vari is None else vari.handle),
// PYTHON:        mxnet.write_back('var', given_var, var)
// PYTHON-NOT:  def custom

// SCALA:       package awkward
// SCALA:       object NDArrayAPI {
// SCALA-NEXT:    /** Ends &#42;/ or opens &#47;* a comment, &#92;u000a, &#36;x, &#233;,
// SCALA:           * Aliases: join_v2.
// SCALA:           * @param data A variable-length input.
// SCALA:         def Join(data: Seq[NDArray], axis: Option[Option[Int]] = None): NDArray =
// SCALA-NEXT:      new Call("Join").input("data", data).option("axis", axis).count("num_args").result()
// SCALA:         def waitOf(
// SCALA-NEXT:        vari2: NDArray,
// SCALA-NEXT:        vari: Option[NDArray] = None,
// SCALA-NEXT:        typeOf: Option[String] = None,
// SCALA-NEXT:        value: Option[Long] = None,
// SCALA-NEXT:        name: Option[String] = None,
// SCALA-NEXT:        end_Of: Seq[Double]
// SCALA-NEXT:    ): IndexedSeq[NDArray] =
// SCALA-NEXT:      new Call("wait")
// SCALA-NEXT:        .written("var", vari2)
// SCALA:             .option("type", typeOf, "a", "\\u0022\"\n\u00e9")
// SCALA-NOT:     def custom
// SCALA:       object SymbolAPI {
// SCALA:             vari2: Option[Symbol] = None,
// SCALA:             .option("name", name2)
// SCALA:             .node(name)
