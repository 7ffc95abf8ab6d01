;; Each path is new, so that none is answered from memory.
(import "toolgate:policy/facts@1.0.0" "read-text" (func $read-text (param i32 i32 i32)))
(func $act
  (loop $again
    (i32.store (i32.const 256)
      (i32.and (i32.add (i32.load (i32.const 256)) (i32.const 0x80808081)) (i32.const 0x7f7f7f7f)))
    (call $read-text (i32.const 256) (i32.const 4) (i32.const 32))
    (br $again)))
