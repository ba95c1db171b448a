// RUN: opdialect-opt %s --verify-diagnostics --split-input-file

irdl.dialect @demo {
  irdl.type @box
  irdl.operation @op {
    // expected-error @below {{irdl.c_pred holds C++, which cannot be checked here}}
    %0 = irdl.c_pred "isa<Foo>($_self)"
    // expected-error @below {{there is no base '!builtin.tensr'; did you mean '!builtin.tensor'?}}
    %1 = irdl.base "!builtin.tensr"
    // expected-error @below {{'demo.bax' is no type or attribute that IRDL defines}}
    %2 = irdl.base @bax
    // expected-error @below {{'demo.box' has 0 parameters, not 1}}
    %3 = irdl.parametric @box<%0>
    // expected-error @below {{an IRDL definition cannot hold 'arith.constant'}}
    %4 = arith.constant 1 : i32
    irdl.operands(x: %0)
    // expected-error @below {{'op' has a second irdl.operands}}
    irdl.operands(y: %0)
    // expected-error @below {{the name 'x' is used twice}}
    irdl.results(x: %0)
  }
}

// -----

irdl.dialect @demo {
  // expected-error @below {{'demo.op' is defined here, and differently at}}
  irdl.operation @op
  irdl.operation @same
}
irdl.dialect @demo {
  irdl.operation @same
  // expected-error @below {{'demo.op' is defined here, and differently at}}
  irdl.operation @op {
    %0 = irdl.any
    irdl.results(x: %0)
  }
}

// -----

// expected-error @below {{'builtin' cannot be the name of a dialect}}
irdl.dialect @builtin

// -----

// A declared dialect shadows the built-in one.
irdl.dialect @ms {
  irdl.operation @relu
}
"ms.relu"() : () -> ()
// expected-error @below {{ms.tanh}}
"ms.tanh"() : () -> ()

// -----

irdl.dialect @demo {
  irdl.type @box {
    %0 = irdl.any
    // expected-error @below {{the name 'a b' is no identifier}}
    "irdl.parameters"(%0) <{names = ["a b"]}> : (!irdl.attribute) -> ()
  }
}
