<featuremodels>
  <featuremodel name="nivreeager">
    <feature>InputColumn(CPOSTAG, Stack[0])</feature>
    <feature>InputColumn(CPOSTAG, Input[0])</feature>
    <feature>InputColumn(FORM, Input[0])</feature>
    <feature>Suffix(InputColumn(FORM, Stack[0]), 2)</feature>
    <feature>OutputColumn(DEPREL, rdep2(Stack[0]))</feature>
    <feature>NumOf(Stack[0], ldeps, 0|1|2)</feature>
    <feature>Distance(Stack[0], Input[0], 0|1|2|5)</feature>
    <feature>Merge(InputColumn(CPOSTAG, Stack[0]), InputColumn(CPOSTAG, Input[0]))</feature>
    <feature>Merge(InputColumn(CPOSTAG, Input[1]), OutputColumn(DEPREL, ldep(Input[0])))</feature>
  </featuremodel>
</featuremodels>
