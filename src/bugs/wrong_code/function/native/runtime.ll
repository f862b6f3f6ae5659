; Follows a script of records. Each says what to put into memory, what to find there, or what to call.
; The fields are: operation, size, base, offset, length, other base, other offset. Its bytes follow.

@driver.start = internal global i8* null
@driver.at = internal global i8* null
@driver.next_input = internal global i8* null
; The function that last gave control to the script: 0 after a return, below 0 for one that is missing.
@driver.who = internal global i32 0
@driver.status = internal global i32 0

define internal WORD @driver.system(WORD %number, WORD %a, WORD %b, WORD %c) FEATURES {
  %result = call WORD asm sideeffect SYSTEM_CALL(WORD %number, WORD %a, WORD %b, WORD %c)
  ret WORD %result
}

define internal void @driver.write(i8* %bytes, i32 %length) FEATURES {
  %from = ptrtoint i8* %bytes to WORD
  %end = getelementptr i8, i8* %bytes, i32 %length
  %to = ptrtoint i8* %end to WORD
  %count = sub WORD %to, %from
  %written = call WORD @driver.system(WORD SYS_WRITE, WORD 1, WORD %from, WORD %count)
  ret void
}

; Prints where the record is in the script, the number of bytes, and those bytes.
define internal void @driver.tell(i8* %record, i8* %bytes, i32 %length) FEATURES {
  %head = alloca [2 x i32]
  %start = load i8*, i8** @driver.start
  %from = ptrtoint i8* %start to i32
  %to = ptrtoint i8* %record to i32
  %place = sub i32 %to, %from
  %first = getelementptr [2 x i32], [2 x i32]* %head, i32 0, i32 0
  %second = getelementptr [2 x i32], [2 x i32]* %head, i32 0, i32 1
  store i32 %place, i32* %first
  store i32 %length, i32* %second
  %text = bitcast i32* %first to i8*
  call void @driver.write(i8* %text, i32 8)
  %is_empty = icmp eq i32 %length, 0
  br i1 %is_empty, label %done, label %more
more:
  call void @driver.write(i8* %bytes, i32 %length)
  br label %done
done:
  ret void
}

; Goes on with the next input, and never returns to the function that is under way.
define internal void @driver.leave() FEATURES {
  %next = load i8*, i8** @driver.next_input
  store i8* %next, i8** @driver.at
  call void @driver.run()
  unreachable
}

define internal void @driver.fail(i8* %record, i8* %bytes, i32 %length, i32 %status) FEATURES {
  store i32 %status, i32* @driver.status
  call void @driver.tell(i8* %record, i8* %bytes, i32 %length)
  call void @driver.leave()
  unreachable
}

define internal i32 @driver.field(i8* %record, i32 %index) FEATURES {
  %fields = bitcast i8* %record to i32*
  %field = getelementptr i32, i32* %fields, i32 %index
  %value = load i32, i32* %field
  ret i32 %value
}

define internal i8* @driver.address(i8* %record, i32 %index) FEATURES {
  %base = call i32 @driver.field(i8* %record, i32 %index)
  %next = add i32 %index, 1
  %offset = call i32 @driver.field(i8* %record, i32 %next)
  %entry = getelementptr BASES, BASES* @driver.bases, i32 0, i32 %base
  %start = load i8*, i8** %entry
  %address = getelementptr i8, i8* %start, i32 %offset
  ret i8* %address
}

define internal void @driver.arrive(i32 %who) FEATURES {
  store i32 %who, i32* @driver.who
  call void @driver.run()
  ret void
}

define internal void @driver.run() FEATURES {
entry:
  br label %next
next:
  %record = load i8*, i8** @driver.at
  %operation = call i32 @driver.field(i8* %record, i32 0)
  %size = call i32 @driver.field(i8* %record, i32 1)
  %address = call i8* @driver.address(i8* %record, i32 2)
  %length = call i32 @driver.field(i8* %record, i32 4)
  %other = call i8* @driver.address(i8* %record, i32 5)
  %bytes = getelementptr i8, i8* %record, i32 28
  %mask = getelementptr i8, i8* %bytes, i32 %length
  %pointer = bitcast i8* %address to i8**
  %following = getelementptr i8, i8* %record, i32 %size
  store i8* %following, i8** @driver.at
  switch i32 %operation, label %end [
    i32 1, label %start
    i32 2, label %set
    i32 3, label %check
    i32 4, label %set_pointer
    i32 5, label %check_pointer
    i32 6, label %follow
    i32 7, label %call
    i32 8, label %expect
    i32 9, label %resume
    i32 10, label %leave
  ]
end:
  %status = load i32, i32* @driver.status
  %code = inttoptr i32 %status to i8*
  %word = ptrtoint i8* %code to WORD
  %never = call WORD @driver.system(WORD SYS_EXIT, WORD %word, WORD 0, WORD 0)
  unreachable
start:
  %after = getelementptr i8, i8* %record, i32 %length
  store i8* %after, i8** @driver.next_input
  call void @driver.tell(i8* %record, i8* null, i32 0)
  br label %next
set:
  %i = phi i32 [ 0, %next ], [ %i.next, %set ]
  %from = getelementptr i8, i8* %bytes, i32 %i
  %to = getelementptr i8, i8* %address, i32 %i
  %byte = load i8, i8* %from
  store i8 %byte, i8* %to
  %i.next = add i32 %i, 1
  %is_set = icmp eq i32 %i.next, %length
  br i1 %is_set, label %next, label %set
check:
  %j = phi i32 [ 0, %next ], [ %j.next, %same ]
  %wanted.at = getelementptr i8, i8* %bytes, i32 %j
  %bits.at = getelementptr i8, i8* %mask, i32 %j
  %got.at = getelementptr i8, i8* %address, i32 %j
  %wanted = load i8, i8* %wanted.at
  %bits = load i8, i8* %bits.at
  %got = load i8, i8* %got.at
  %difference = xor i8 %wanted, %got
  %wrong = and i8 %difference, %bits
  %is_same = icmp eq i8 %wrong, 0
  br i1 %is_same, label %same, label %differs
same:
  %j.next = add i32 %j, 1
  %is_checked = icmp eq i32 %j.next, %length
  br i1 %is_checked, label %next, label %check
differs:
  call void @driver.fail(i8* %record, i8* %address, i32 %length, i32 1)
  unreachable
set_pointer:
  store i8* %other, i8** %pointer, align 1
  br label %next
check_pointer:
  %found = load i8*, i8** %pointer, align 1
  %is_there = icmp eq i8* %found, %other
  br i1 %is_there, label %next, label %differs
follow:
  %target = load i8*, i8** %pointer, align 1
  store i8* %target, i8** getelementptr (BASES, BASES* @driver.bases, i32 0, i32 1)
  br label %next
call:
  %caller = bitcast i8* %address to void ()*
  call void %caller()
  store i32 0, i32* @driver.who
  br label %next
expect:
  %who = load i32, i32* @driver.who
  %is_expected = icmp eq i32 %who, %length
  br i1 %is_expected, label %next, label %unexpected
unexpected:
  %is_missing = icmp slt i32 %who, 0
  %verdict = select i1 %is_missing, i32 2, i32 1
  call void @driver.fail(i8* %record, i8* bitcast (i32* @driver.who to i8*), i32 4, i32 %verdict)
  unreachable
resume:
  ret void
leave:
  call void @driver.leave()
  unreachable
}

define void @_start() "stackrealign" FEATURES {
  %script = call i8* @driver.load()
  store i8* %script, i8** @driver.start
  store i8* %script, i8** @driver.at
  call void @driver.run()
  unreachable
}
