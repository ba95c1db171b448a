// RUN: opdialect-opt %s --split-input-file --verify-diagnostics | filecheck %s

// What mlir-opt accepts or prints: empty bodies, its generic form, and trailing location aliases.
// CHECK: irdl.operation @empty
// CHECK: "axis" = %0
// CHECK: "d.empty"()
irdl.dialect @d {
  irdl.operation @empty {}
  irdl.operation @generic {
    %0 = irdl.any
    "irdl.attributes"(%0) <{attributeValueNames = ["axis"]}> : (!irdl.attribute) -> ()
  }
}
"d.empty"() : () -> () loc(#later)
#later = loc("model.py":1:1)

// -----

// The uses of a broken definition add nothing to its own mistake.
irdl.dialect @d {
  irdl.operation @o {
    // expected-error @below {{use of undefined value %0}}
    irdl.operands(a: %0)
  }
}
"d.o"() : () -> ()

// -----

irdl.dialect @d {
  irdl.operation @o {
    // expected-error @below {{property 'variadicity' expected}}
    "irdl.operands"() : () -> ()
  }
}
"d.o"() : () -> ()

// -----

// expected-error @below {{unknown operation 'd.o'; no earlier input defines the dialect 'd'}}
"d.o"() : () -> ()
irdl.dialect @d {
  irdl.operation @o
}

// -----

// expected-error @below {{a module has one region of one block}}
"builtin.module"() : () -> ()
