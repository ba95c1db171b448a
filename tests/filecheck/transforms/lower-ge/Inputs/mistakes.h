REG_OP(Ports)
    .INPUT(x, TensorType({DT_FLAOT}))  // expected-error {{Ports: unknown dtype 'DT_FLAOT'; did you mean 'DT_FLOAT'?}}
    .INPUT(y, TensorType({DT_BFLOAT16}))  // expected-warning {{GE has no 'DT_BFLOAT16'; reading it as DT_BF16}}
    .INPUT(y, TensorType::ALL())  // expected-error {{'y' is declared twice}}
    .INPUT(z, "T")  // expected-error {{no DATATYPE defines the type variable 'T'}}
    .INPUT(w, TensorType({}))  // expected-error {{the type names no dtype}}
    .INPUT(v)  // expected-error {{INPUT takes 2 arguments}}
    .OUPUT(y, TensorType::ALL())  // expected-error {{unknown step 'OUPUT'; did you mean 'OUTPUT'?}}
    .ATTR(a, Lisint, {})  // expected-error {{unknown attribute type 'Lisint'; did you mean 'ListInt'?}}
    .ATTR(b, Int, "one")  // expected-error {{bad default of the Int 'b': it is no int}}
    .OP_END_FACTORY_REG(Port)  // expected-error {{the chain is closed under another name, 'Port'}}

REG_OP(Bracket)
    .INPUT(x, TensorType({DT_FLOAT})  // expected-error {{the bracket of this INPUT is never closed}}
    .OP_END_FACTORY_REG(Bracket)

REG_OP(NoDot)
    INPUT(x, DT_FLOAT)  // expected-error {{expected '.' and a step, or .OP_END_FACTORY_REG(NoDot)}}

REG_OP(NoEnd)  // expected-error {{the chain lacks its .OP_END_FACTORY_REG(NoEnd)}}
    .INPUT(x, DT_FLOAT)

DOMI_OP_SCHEMA(Old)
    .Input(x)  // expected-error {{expected a name in quotes}}
    .Input("y", OpSchema::Optinal)  // expected-error {{did you mean 'Optional'?}}
    .Attr("n", AttributeType::UINT, -1)  // expected-error {{bad default}}
    .AttrRequired("n", AttributeType::INT);  // expected-warning {{as in GE, the first one counts}}
