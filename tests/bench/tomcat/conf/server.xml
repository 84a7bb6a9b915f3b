<Server port="-1">
  <Service name="Catalina">
    <Connector address="127.0.0.1" port="0" maxKeepAliveRequests="1000" compression="on"/>
    <Engine name="Catalina" defaultHost="localhost">
      <Host name="localhost" appBase="webapps" autoDeploy="false">
        <Valve className="org.apache.catalina.valves.AccessLogValve" pattern="combined"
               directory="/dev" prefix="null" suffix="" rotatable="false"/>
      </Host>
    </Engine>
  </Service>
</Server>
