<%-- A table of orders, through expression language. With ?count, how many have been served. --%>
<%@ page session="false" contentType="text/html; charset=UTF-8"
         import="java.time.*, java.util.*, java.util.concurrent.atomic.LongAdder" %>
<%! static final LongAdder served = new LongAdder(); %>
<%
    if (request.getParameter("count") != null) {
        out.print(served.sum());
        return;
    }
    served.increment();
%>
<h1>Orders of ${param.customer}</h1>
<table>
<%
    Random random = new Random();
    for (int row = 0; row < 25; row++) {
        Map<String, Object> order = new HashMap<>();
        order.put("id", new UUID(random.nextLong(), random.nextLong()));
        order.put("day", LocalDate.ofEpochDay(20000 + random.nextInt(365)));
        order.put("cents", random.nextInt(100000));
        pageContext.setAttribute("order", order);
%>
  <tr class="${order.cents > 50000 ? 'large' : 'small'}">
    <td>${order.id}</td><td>${order.day} ${order.day.dayOfWeek}</td><td>${order.cents / 100}</td>
  </tr>
<% } %>
</table>
