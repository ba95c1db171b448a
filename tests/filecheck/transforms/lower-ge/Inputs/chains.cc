DOMI_OP_SCHEMA(Pool).Input("x").Output("y");
