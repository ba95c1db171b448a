// node decode.mjs FILE.air, beside Netron's scripts, prints the file's ModelDef as JSON.
import { readFileSync } from 'fs';
import { BinaryReader } from './protobuf.js';
import { ge } from './om-proto.js';

const model = ge.proto.ModelDef.decode(BinaryReader.open(new Uint8Array(readFileSync(process.argv[2]))));
const plain = (_, value) => {
    if (value instanceof Uint8Array) {
        return Array.from(value, (byte) => String.fromCharCode(byte)).join('');
    }
    if (ArrayBuffer.isView(value)) {
        return Array.from(value);
    }
    return typeof value === 'bigint' ? Number(value) : value;
};
console.log(JSON.stringify(model, plain));
