; A comment.


define	void   @f() { ; here too
		ret void /* and here */
}
; The end.